# The GitHub App's manifest. `everyline setup` adds the name and the addresses and registers it, and
# `everyline doctor` holds a registered App against it. Both use the copy that is built into the binary.
# Editing this file does not change an App that exists: that is done in the App's settings on GitHub.

description: Reviews all of a pull request, or says that it did not.

# Only the account that owns the App can install it, so nobody else can spend its model's tokens.
public: false

# These are the most that the App can do. Each token is minted for one repository and for what one call needs.
# Left out on purpose:
#   workflows   so GitHub itself refuses a push from the coding agent that changes .github/workflows
#   statuses    only a personal or an Actions token writes commit statuses; the App writes check runs
default_permissions:
  # Write the check run everyline/review, and read the results of CI.
  checks: write
  # Read: fetch commits and settings. Write: push the coding agent's branches, and resolve the threads of fixed
  # findings, which GitHub counts under this permission.
  contents: write
  # Read the issue that a change names or that the coding agent is given, and answer commands on issues.
  issues: write
  # Receive merge_group, and read which pull requests a group holds.
  merge_queues: read
  # Required of every App. It also tells whether the sender of a command has write access.
  metadata: read
  # Post reviews and replies, write descriptions, and open the coding agent's pull requests.
  pull_requests: write

# GitHub also sends every App the installation and installation_repositories events, which cannot be listed here.
default_events:
  # "Re-run" on our check.
  - check_run
  # "Re-run all checks".
  - check_suite
  # Commands such as agent:review, on issues and pull requests.
  - issue_comment
  # The label agent:coding starts a run; its removal, or closing the issue, stops one.
  - issues
  # A merge queue asks for our check on a group's commit.
  - merge_group
  # Opened, pushed to, edited, made ready or closed: automatic reviews and descriptions.
  - pull_request
  # A person's review of a pull request that the coding agent opened.
  - pull_request_review
  # Questions and commands in the thread of a finding.
  - pull_request_review_comment
  # A repository is deleted, and its data with it.
  - repository

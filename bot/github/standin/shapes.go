package standin

type parts = map[string]shape

var (
	noAssociation = jsonObject{"author_association": value("NONE")}

	userShape = shape{
		urls:  ". avatar events followers following gists html organizations received_events repos starred subscriptions",
		texts: "login node_id gravatar_id type", numbers: "id", flags: "site_admin",
	}
	byUser   = parts{"user": userShape}
	appShape = shape{
		urls: "external html", texts: "node_id name description", times: "created_at updated_at", lists: "events",
		objects: parts{"owner": userShape, "permissions": {}},
	}
	installationShape = shape{
		urls: "access_tokens html repositories", texts: "target_type", times: "created_at updated_at", numbers: "target_id", lists: "events",
		nulls: "single_file_name suspended_at suspended_by", fixed: jsonObject{"repository_selection": value("selected")},
		objects: parts{"account": userShape, "permissions": {}},
	}
	repoShape = shape{
		urls: `. archive assignees blobs branches clone collaborators comments commits compare contents contributors deployments
			downloads events forks git git_commits git_refs git_tags hooks html issue_comment issue_events issues keys labels languages
			merges milestones notifications pulls releases ssh stargazers statuses subscribers subscription svn tags teams trees`,
		texts: "node_id name full_name default_branch", times: "created_at pushed_at updated_at",
		numbers: "id size forks forks_count network_count open_issues open_issues_count stargazers_count subscribers_count watchers watchers_count",
		flags:   "archived disabled fork private has_discussions has_downloads has_issues has_pages has_projects has_wiki",
		nulls:   "description homepage language license mirror_url", objects: parts{"owner": userShape},
	}

	issueShape = shape{
		urls: ". comments events labels repository", texts: "node_id", times: "created_at updated_at", numbers: "id comments", flags: "locked",
		nulls: "assignee closed_at milestone", lists: "labels", within: parts{"user": userShape, "labels": labelShape, "pull_request": {urls: ". diff html patch"}},
	}
	labelShape    = shape{urls: ".", texts: "node_id color", numbers: "id", flags: "default", nulls: "description"}
	commentShape  = shape{urls: ". issue", texts: "node_id", times: "created_at updated_at", within: byUser}
	reactionShape = shape{texts: "node_id", times: "created_at", numbers: "id", within: byUser}

	branchShape = shape{objects: parts{"user": userShape, "repo": repoShape}}
	listedPull  = shape{
		urls: ". comments commits diff issue patch review_comment review_comments statuses", times: "created_at updated_at", numbers: "id",
		flags: "locked", nulls: "assignee auto_merge body closed_at merge_commit_sha merged_at milestone", lists: "labels", fixed: noAssociation,
		links:  "comments commits html issue review_comment review_comments self statuses",
		within: parts{"user": userShape, "base": branchShape, "head": branchShape, "labels": labelShape},
	}
	pullShape = func() shape {
		s := listedPull
		s.texts += " mergeable_state"
		s.numbers += " additions changed_files comments commits deletions review_comments"
		s.flags += " maintainer_can_modify merged"
		s.nulls += " mergeable merged_by"
		return s
	}()
	reviewShape        = shape{urls: "pull_request", texts: "node_id", fixed: noAssociation, links: "html pull_request", within: byUser}
	reviewCommentShape = shape{
		urls: ". pull_request", texts: "node_id commit_id original_commit_id diff_hunk", times: "created_at updated_at",
		fixed: noAssociation, links: "html pull_request self", within: byUser,
	}

	checkShape = shape{
		urls: ".", texts: "node_id", nulls: "check_suite completed_at conclusion details_url html_url started_at", lists: "pull_requests",
		objects: parts{"app": appShape, "output": {urls: "annotations", numbers: "annotations_count", nulls: "title summary text"}},
	}
	commitShape = shape{
		urls: ". comments html", texts: "sha node_id", nulls: "author committer", lists: "parents",
		objects: parts{"commit": {urls: ".", texts: "message", numbers: "comment_count", nulls: "author committer", objects: parts{"tree": {urls: ".", texts: "sha"}}}},
	}
)

// shapes holds the shape of each route's answer.
var shapes = parts{
	"GET /app":                               appShape,
	"POST /app-manifests/{code}/conversions": appShape,
	"GET /app/installations":                 installationShape,
	"GET ~/installation":                     installationShape,

	"GET ~":                                  repoShape,
	"GET ~/collaborators/{login}/permission": {within: byUser},
	"GET ~/git/ref/heads/{branch...}":        {urls: ".", texts: "node_id", within: parts{"object": {urls: "."}}},
	"GET ~/contents/{path...}": {
		urls: ".", texts: "name path sha", numbers: "size", nulls: "download_url git_url html_url", objects: parts{"_links": {nulls: "git html", texts: "self"}},
	},
	"GET ~/compare/{range}": {
		urls: ". diff html patch permalink", numbers: "ahead_by behind_by total_commits", lists: "commits", fixed: jsonObject{"status": value("diverged")},
		objects: parts{"base_commit": commitShape, "merge_base_commit": commitShape},
	},

	"GET ~/pulls":              listedPull,
	"POST ~/pulls":             pullShape,
	"GET ~/pulls/{pull}":       pullShape,
	"PATCH ~/pulls/{pull}":     pullShape,
	"GET ~/pulls/{pull}/files": {urls: "blob contents raw", nulls: "sha"},

	"GET ~/issues/{issue}":                  issueShape,
	"GET ~/issues/{issue}/comments":         commentShape,
	"POST ~/issues/{issue}/comments":        commentShape,
	"PATCH ~/issues/comments/{id}":          commentShape,
	"POST ~/issues/comments/{id}/reactions": reactionShape,

	"GET ~/pulls/{pull}/reviews":                 reviewShape,
	"POST ~/pulls/{pull}/reviews":                reviewShape,
	"POST ~/pulls/{pull}/reviews/{id}/events":    reviewShape,
	"PUT ~/pulls/{pull}/reviews/{id}/dismissals": reviewShape,
	"DELETE ~/pulls/{pull}/reviews/{id}":         reviewShape,
	"GET ~/pulls/{pull}/comments":                reviewCommentShape,
	"POST ~/pulls/{pull}/comments/{id}/replies":  reviewCommentShape,
	"POST ~/pulls/comments/{id}/reactions":       reactionShape,

	"GET ~/commits/{sha}/check-runs": {lists: "check_runs", within: parts{"check_runs": checkShape}},
	"POST ~/check-runs":              checkShape,
	"PATCH ~/check-runs/{id}":        checkShape,
}

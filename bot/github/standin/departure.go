package standin

import (
	"strings"
	"time"

	gh "github.com/google/go-github/v62/github"

	"everyline/bot/github"
)

// departure is the payload of the events that tell of an installation's losses.
type departure struct {
	Action       github.Action    `json:"action"`
	Installation *gh.Installation `json:"installation"`
	Sender       *gh.User         `json:"sender"`
	Repository   *gh.Repository   `json:"repository,omitempty"`
	Removed      []*gh.Repository `json:"repositories_removed,omitzero"`
}

// Deselect has the owner take the repository out of the App's installation.
func (r *Repo) Deselect() (Delivery, error) {
	return r.depart(github.EventInstallationRepos, github.ActionRemoved, func(d *departure) []*Repo {
		d.Removed = []*gh.Repository{r.wire()}
		return []*Repo{r}
	})
}

// Narrow is Deselect for an installation that was on all repositories. GitHub then does not say which it lost.
func (r *Repo) Narrow() (Delivery, error) {
	return r.depart(github.EventInstallationRepos, github.ActionRemoved, func(d *departure) []*Repo {
		d.Removed = []*gh.Repository{}
		return []*Repo{r}
	})
}

// Delete has the owner delete the repository. Only the App loses sight of it.
func (r *Repo) Delete() (Delivery, error) {
	return r.depart(github.EventRepository, github.ActionDeleted, func(d *departure) []*Repo {
		d.Repository = r.wire()
		return []*Repo{r}
	})
}

// DeleteInstallation has the owner uninstall the App from all their repositories. A reinstall gets a new id.
func (r *Repo) DeleteInstallation() (Delivery, error) {
	return r.depart(github.EventInstallation, github.ActionDeleted, func(*departure) []*Repo {
		r.server.installations[strings.ToLower(r.name.Owner)] = github.InstallationID(r.server.newID())
		return r.server.installedOn(r.installation)
	})
}

// Reinstall gives the App the repository again.
func (r *Repo) Reinstall() {
	defer r.server.lock()()
	r.installation = r.server.installations[strings.ToLower(r.name.Owner)]
}

// depart uninstalls the App from the repositories that lose returns, and tells of it.
func (r *Repo) depart(kind github.Event, action github.Action, lose func(*departure) []*Repo) (Delivery, error) {
	unlock := r.server.lock()
	d := departure{Action: action, Sender: userOf(Maintainer), Installation: &gh.Installation{
		ID: new(int64(r.installation)), Account: userOf(github.Login(r.name.Owner)), UpdatedAt: &gh.Timestamp{Time: time.Now()},
	}}
	lost := lose(&d)
	unlock()
	for _, repo := range lost {
		repo.Uninstall()
	}
	return r.server.Redeliver(Delivery{GUID: newGUID(), Event: kind, Payload: value(d)})
}

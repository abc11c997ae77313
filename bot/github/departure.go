package github

import (
	"encoding/json"
	"errors"
	"time"

	gh "github.com/google/go-github/v62/github"
)

// Departure says that an installation has lost repositories.
type Departure struct {
	Installation InstallationID `json:"installation"`
	Account      Login          `json:"account,omitempty"` // whose installation it is, if the event tells
	// Ended says that the installation is deleted. A reinstall gets another id.
	Ended bool `json:"ended,omitempty"`
	// Repos are those that were lost. With none, any may have been: GitHub names none when an installation on all
	// repositories is narrowed to some.
	Repos []Repo `json:"repos,omitempty"`
	// NotBefore, unless zero, is a time at which Repos had not yet been given back.
	NotBefore time.Time `json:"not_before,omitzero"`
}

// departures are the events that tell of a Departure, and the action with which each does.
var departures = map[Event]Action{
	EventInstallation: ActionDeleted, EventInstallationRepos: ActionRemoved, EventRepository: ActionDeleted,
}

// parseDeparture returns nil for a delivery that tells of none.
func parseDeparture(d Delivery, body []byte) (*Departure, error) {
	if action, known := departures[d.Event]; !known || d.Action != action || d.Installation == 0 {
		return nil, nil
	}
	departure := &Departure{Installation: d.Installation, Ended: d.Event == EventInstallation}
	if d.Event == EventRepository {
		if departure.Repos = []Repo{d.Repo}; d.Repo == (Repo{}) {
			return nil, errors.New("no repository")
		}
		return departure, nil
	}
	var p struct {
		Installation struct {
			Account Account
			Updated gh.Timestamp `json:"updated_at"` // text or Unix time
		}
		Removed []struct {
			FullName Repo `json:"full_name"`
		} `json:"repositories_removed"`
	}
	if err := json.Unmarshal(body, &p); err != nil {
		return nil, err
	}
	departure.Account = p.Installation.Account.Login
	for _, removed := range p.Removed {
		if removed.FullName == (Repo{}) {
			return nil, errors.New("a repository has no name")
		}
		departure.Repos, departure.NotBefore = append(departure.Repos, removed.FullName), p.Installation.Updated.UTC()
	}
	return departure, nil
}

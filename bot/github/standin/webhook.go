package standin

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	gh "github.com/google/go-github/v62/github"

	"everyline/bot/github"
)

// Delivery is a webhook that was sent.
type Delivery struct {
	GUID    string
	Event   github.Event
	Payload []byte
	Comment github.CommentID // the comment that was made, if any
	Status  int              // the receiver's HTTP status; 0 if there is no receiver
}

// SetWebhook sets the full URL that webhooks are posted to. Until then, or with an empty one, they are only returned.
func (s *Server) SetWebhook(url string) {
	defer s.lock()()
	s.webhook = url
}

// Redeliver sends a delivery again, under the same GUID, and returns it with the new status. As on GitHub, the
// receiver has ten seconds. If it cannot be reached, the delivery is returned beside the error.
func (s *Server) Redeliver(d Delivery) (Delivery, error) {
	unlock := s.lock()
	url := s.webhook
	unlock()
	d.Status = 0
	if url == "" {
		return d, nil
	}
	request, err := s.Request(url, d)
	if err != nil {
		return d, err
	}
	began := time.Now()
	defer func() { s.recordAttempt(d, time.Since(began)) }()
	response, err := (&http.Client{Timeout: 10 * time.Second}).Do(request)
	if err != nil {
		return d, fmt.Errorf("deliver %s: %w", d.Event, err)
	}
	d.Status = response.StatusCode
	return d, response.Body.Close()
}

// Request returns a delivery signed and ready to send, on a connection of its own.
func (s *Server) Request(url string, d Delivery) (*http.Request, error) {
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(d.Payload))
	if err != nil {
		return nil, fmt.Errorf("deliver %s: %w", d.Event, err)
	}
	mac := hmac.New(sha256.New, s.WebhookSecret)
	mac.Write(d.Payload)
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "GitHub-Hookshot/standin")
	request.Header.Set("X-GitHub-Event", string(d.Event))
	request.Header.Set("X-GitHub-Delivery", d.GUID)
	request.Header.Set("X-Hub-Signature-256", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	return request, nil
}

// event is the payload of any webhook that the stand-in sends.
type event struct {
	Action       github.Action    `json:"action"`
	Installation *gh.Installation `json:"installation,omitempty"`
	Repository   *gh.Repository   `json:"repository"`
	Sender       *gh.User         `json:"sender"`

	Issue      *gh.Issue             `json:"issue,omitempty"`
	Comment    json.RawMessage       `json:"comment,omitempty"`
	Label      *gh.Label             `json:"label,omitempty"`
	Review     *gh.PullRequestReview `json:"review,omitempty"`
	Number     int                   `json:"number,omitempty"`
	Pull       *gh.PullRequest       `json:"pull_request,omitempty"`
	Changes    *gh.EditChange        `json:"changes,omitempty"`
	Before     string                `json:"before,omitempty"`
	After      string                `json:"after,omitempty"`
	CheckRun   *gh.CheckRun          `json:"check_run,omitempty"`
	CheckSuite *gh.CheckSuite        `json:"check_suite,omitempty"`
	MergeGroup *gh.MergeGroup        `json:"merge_group,omitempty"`

	commentID github.CommentID
}

// send calls act under the server's lock, and delivers the event that it describes without the lock, because the
// receiver may call back.
func (r *Repo) send(kind github.Event, action github.Action, sender github.Login, act func(*event) error) (Delivery, error) {
	unlock := r.server.lock()
	e := event{Action: action, Repository: r.wire(), Sender: userOf(sender)}
	if r.installation != 0 {
		e.Installation = &gh.Installation{ID: new(int64(r.installation))}
	}
	err := act(&e)
	unlock()
	if err != nil {
		return Delivery{}, err
	}
	d := Delivery{GUID: newGUID(), Event: kind, Payload: value(e), Comment: e.commentID}
	if e.Installation == nil {
		return d, nil
	}
	return r.server.Redeliver(d)
}

func newGUID() string {
	id := make([]byte, 16)
	rand.Read(id)
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

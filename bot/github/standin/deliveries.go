package standin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"everyline/bot/github"
)

// attempt is one sending of a webhook, as the API lists it.
type attempt struct {
	ID           int64                  `json:"id"`
	GUID         string                 `json:"guid"`
	At           time.Time              `json:"delivered_at"`
	Redelivery   bool                   `json:"redelivery"`
	Duration     float64                `json:"duration"`
	Status       string                 `json:"status"`
	StatusCode   int                    `json:"status_code"`
	Event        github.Event           `json:"event"`
	Action       *github.Action         `json:"action"`
	Installation *github.InstallationID `json:"installation_id"`
	Repository   *int64                 `json:"repository_id"`

	delivery Delivery
}

// deliveryRoutes returns the API for the App's past webhook deliveries.
func deliveryRoutes() map[string]handler {
	return map[string]handler{
		"GET /app/hook/deliveries":                asApp(listAttempts),
		"POST /app/hook/deliveries/{id}/attempts": asApp(redeliver),
	}
}

// Attempts returns the status that each sending of a delivery got, oldest first; 0 where there was no answer.
func (s *Server) Attempts(d Delivery) (statuses []int) {
	defer s.lock()()
	for _, a := range s.attempts {
		if a.GUID == d.GUID {
			statuses = append(statuses, a.StatusCode)
		}
	}
	return statuses
}

// AgeAttempts moves every sending so far into the past.
func (s *Server) AgeAttempts(by time.Duration) {
	defer s.lock()()
	for i := range s.attempts {
		s.attempts[i].At = s.attempts[i].At.Add(-by)
	}
}

func (s *Server) recordAttempt(d Delivery, took time.Duration) {
	var payload struct {
		Action       *github.Action
		Installation struct{ ID *github.InstallationID }
		Repository   struct{ ID *int64 }
	}
	_ = json.Unmarshal(d.Payload, &payload) // a test may send anything
	status := fmt.Sprint("Invalid HTTP Response: ", d.Status)
	switch d.Status / 100 {
	case 0:
		status = "failed to connect to host"
	case 2:
		status = "OK"
	}
	defer s.lock()()
	s.attempts = append(s.attempts, attempt{
		ID: s.newID(), GUID: d.GUID, At: time.Now().UTC().Truncate(time.Second), Duration: took.Seconds(),
		Redelivery: slices.ContainsFunc(s.attempts, func(a attempt) bool { return a.GUID == d.GUID }),
		Status:     status, StatusCode: d.Status, Event: d.Event, Action: payload.Action,
		Installation: payload.Installation.ID, Repository: payload.Repository.ID, delivery: d,
	})
}

// listAttempts pages from the newest. A cursor counts the attempts that are older than the last page.
func listAttempts(c *call) *answer {
	query, left := c.request.URL.Query(), c.server.attempts
	if cursor := query.Get("cursor"); cursor != "" {
		var n int
		if _, err := fmt.Sscanf(cursor, "v1_%d", &n); err != nil || n < 0 || n > len(left) {
			return refuse(http.StatusBadRequest, "Invalid cursor")
		}
		left = left[:n]
	}
	size, _ := strconv.ParseUint(query.Get("per_page"), 10, 16)
	older := max(len(left)-min(cmp.Or(int(size), 30), 100), 0)
	page := append([]attempt{}, left[older:]...)
	slices.Reverse(page)
	result := ok(page)
	if older > 0 {
		query.Set("cursor", fmt.Sprint("v1_", older))
		result.header.Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, c.server.url, c.request.URL.EscapedPath(), query.Encode()))
	}
	return result
}

// redeliver answers at once and sends later, as GitHub does.
func redeliver(c *call) *answer {
	at := slices.IndexFunc(c.server.attempts, func(a attempt) bool { return a.ID == c.id("id") })
	if at < 0 {
		return notFound()
	}
	earlier := c.server.attempts[at]
	if time.Since(earlier.At) > github.RedeliveryWindow {
		return unprocessable("The delivery is too old to be sent again")
	}
	go func() { _, _ = c.server.Redeliver(earlier.delivery) }() // its outcome is listed
	return respond(http.StatusAccepted, struct{}{})
}

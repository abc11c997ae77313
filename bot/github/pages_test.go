package github_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"everyline/bot/github"
	"everyline/bot/github/standin"
)

// The list grows from four pages to five while it is read, and the middle pages answer only once all three are asked for.
func TestPagesAreFetchedSideBySideAndToTheEnd(t *testing.T) {
	var middle sync.WaitGroup
	middle.Add(3)
	client := scripted(t, func(w http.ResponseWriter, r *http.Request) {
		page, last := must(strconv.Atoi(r.URL.Query().Get("page"))), 4
		if 2 <= page && page <= 4 {
			middle.Done()
			middle.Wait()
			last = 5
		}
		if page < last {
			w.Header().Set("Link", fmt.Sprintf(`<?page=%d>; rel="next", <?page=%d>; rel="last"`, page+1, last))
		}
		fmt.Fprintf(w, `[{"body": "%d"}]`, page)
	})
	bodies := ""
	for _, comment := range must(client.Comments(t.Context(), 1)) {
		bodies += comment.Body
	}
	equal(t, "comments", bodies, "12345")
}

func TestAFailedPageFailsTheListAndEndsTheOthers(t *testing.T) {
	client := scripted(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Link", `<?page=2>; rel="next", <?page=1000000000>; rel="last"`)
		switch r.URL.Query().Get("page") {
		case "2":
			<-r.Context().Done()
		case "3":
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, `[{"body": "text"}]`)
	})
	if comments, err := client.Comments(t.Context(), 1); err == nil || len(comments) > 0 {
		t.Errorf("got %d comments and the error %v", len(comments), err)
	}
}

func TestAPullRequestOpenedMeanwhileHidesNoOther(t *testing.T) {
	f := newFixture(t)
	open := func() { must(f.repo.OpenPull("feature", "main", "Again", "", standin.Author)) }
	for range 249 {
		open()
	}
	// The first page has been read, and the two that it announces have not.
	var requests atomic.Int64
	opened := sync.OnceFunc(open)
	f.server.Intercept(func(call string) standin.Fault {
		if strings.HasSuffix(call, "/pulls") && requests.Add(1) > 1 {
			opened()
		}
		return standin.Fault{}
	})
	equal(t, "open", len(must(f.client.OpenPulls(t.Context(), func(github.Pull) bool { return true }))), 251)
}

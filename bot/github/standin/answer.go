package standin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"unicode/utf8"
)

const longestBody = 65536

// answer is a response that has not been sent yet, so that a fault can still take its place.
type answer struct {
	status int
	header http.Header
	body   []byte
}

func newAnswer(status int) *answer { return &answer{status: status, header: http.Header{}} }

func (a *answer) Header() http.Header    { return a.header }
func (a *answer) WriteHeader(status int) { a.status = status }

func (a *answer) Write(data []byte) (int, error) {
	a.body = append(a.body, data...)
	return len(data), nil
}

func (a *answer) send(w http.ResponseWriter) {
	maps.Copy(w.Header(), a.header)
	w.WriteHeader(a.status)
	_, _ = w.Write(a.body) // a client that has gone needs no answer
}

func respond[T any](status int, value T) *answer {
	body, err := json.Marshal(value)
	if err != nil {
		return broken(err)
	}
	return &answer{status: status, header: http.Header{"Content-Type": {"application/json; charset=utf-8"}}, body: body}
}

func ok[T any](value T) *answer      { return respond(http.StatusOK, value) }
func created[T any](value T) *answer { return respond(http.StatusCreated, value) }

func refuse(status int, message string, errors ...string) *answer {
	return respond(status, struct {
		Message string   `json:"message"`
		Errors  []string `json:"errors,omitempty"`
	}{message, errors})
}

func notFound() *answer        { return refuse(http.StatusNotFound, "Not Found") }
func broken(err error) *answer { return refuse(http.StatusInternalServerError, err.Error()) }

// unprocessable is the 422 whose errors are strings.
func unprocessable(reason string) *answer {
	return refuse(http.StatusUnprocessableEntity, "Unprocessable Entity", reason)
}

// invalid is the 422 whose errors are objects.
func invalid(field, reason string) *answer {
	type detail struct {
		Field   string `json:"field"`
		Code    string `json:"code"`
		Message string `json:"message"`
	}
	return respond(http.StatusUnprocessableEntity, struct {
		Message string   `json:"message"`
		Errors  []detail `json:"errors"`
	}{"Validation Failed", []detail{{field, "custom", reason}}})
}

// checkBody returns the refusal of a comment's or a review's text, or nil.
func checkBody(body string, required bool) *answer {
	switch {
	case body == "" && required:
		return invalid("body", "Body cannot be blank")
	case utf8.RuneCountInString(body) > longestBody:
		return invalid("body", "Body is too long (maximum is 65536 characters)")
	}
	return nil
}

// list answers with the page of items that the call asks for.
func list[T any](c *call, items []T) *answer {
	return listIn(c, items, func(page []T) []T { return page })
}

// listIn is list for the routes that wrap their page in an object.
func listIn[T, Wrapped any](c *call, items []T, wrap func([]T) Wrapped) *answer {
	query := c.request.URL.Query()
	size, _ := strconv.ParseUint(query.Get("per_page"), 10, 16)
	number, _ := strconv.ParseUint(query.Get("page"), 10, 16)
	perPage, page := min(cmp.Or(int(size), 30), 100), max(int(number), 1)
	result := ok(wrap(append([]T{}, items[min((page-1)*perPage, len(items)):min(page*perPage, len(items))]...)))
	if last := (len(items) + perPage - 1) / perPage; page < last {
		link := func(to int, rel string) string {
			query.Set("page", strconv.Itoa(to))
			return fmt.Sprintf(`<%s%s?%s>; rel=%q`, c.server.url, c.request.URL.EscapedPath(), query.Encode(), rel)
		}
		result.header.Set("Link", link(page+1, "next")+", "+link(last, "last"))
	}
	return result
}

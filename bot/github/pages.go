package github

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"

	gh "github.com/google/go-github/v62/github"
	"golang.org/x/sync/errgroup"
)

const (
	pageSize      = 100
	parallelPages = 6
)

// pagesOf returns the pager of the list at an address, which has no query of its own.
func pagesOf[T any](api *gh.Client, address string, query url.Values) pager[T] {
	return func(ctx context.Context, page gh.ListOptions) ([]T, *gh.Response, error) {
		values := url.Values{"page": {strconv.Itoa(page.Page)}, "per_page": {strconv.Itoa(page.PerPage)}}
		maps.Copy(values, query)
		return get[[]T](ctx, api, address+"?"+values.Encode())
	}
}

// pager fetches one page of a list.
type pager[T any] func(context.Context, gh.ListOptions) ([]T, *gh.Response, error)

// collect converts the items of every page. Those pages that one announces are fetched side by side, and the last of
// them says whether the list goes on.
func collect[T, U any](ctx context.Context, fetch pager[T], convert func(T) U) ([]U, error) {
	var all []U
	for first, last := 1, 1; ; {
		pages := make([][]U, last-first+1)
		var links *gh.Response
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(parallelPages)
		for page := first; page <= last; page++ {
			group.Go(func() error {
				items, response, err := fetch(ctx, gh.ListOptions{Page: page, PerPage: pageSize})
				if pages[page-first] = converted(items, convert); page == last {
					links = response
				}
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		if all = append(all, slices.Concat(pages...)...); links.NextPage <= last {
			return all, nil
		}
		const mostAtOnce = 100 // whatever a server announces
		first, last = last+1, min(max(links.NextPage, links.LastPage), last+mostAtOnce)
	}
}

package standin

import "slices"

// where returns a new slice of the items that match.
func where[T any](items []T, matches func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !matches(item) })
}

// find returns the first item that matches, or nil.
func find[T any](items []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return nil
}

func each[T, U any](items []T, convert func(T) U) []U {
	var result []U
	for _, item := range items {
		result = append(result, convert(item))
	}
	return result
}

// optional leaves a zero value out of an answer.
func optional[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

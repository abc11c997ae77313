package policy

import (
	"fmt"

	"everyline/digest"
	"everyline/executor/gitrepo/gitrules"
)

const attributesFile digest.Path = ".gitattributes"

// excluding are the attributes that keep a file out of reviews.
var excluding = []gitrules.Attribute{"linguist-generated", "linguist-vendored"}

// loadAttributes takes the folders with the root first.
func loadAttributes(folders []digest.Path, files texts) (*gitrules.Attributes, error) {
	attributes := gitrules.NewAttributes(excluding...)
	for _, folder := range folders {
		file := join(folder, attributesFile)
		if folder == root {
			folder = ""
		}
		if !attributes.Add(folder, files[file]) {
			return nil, &SettingsError{File: file, Message: fmt.Sprintf("more than %d lines mark files as generated or vendored; use wider patterns", gitrules.MostRules)}
		}
	}
	return attributes, nil
}

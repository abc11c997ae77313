// Package everyline embeds the App's manifest, which Go can only do from the folder that holds it.
package everyline

import _ "embed"

// Manifest is the text of app.yml.
//
//go:embed app.yml
var Manifest string

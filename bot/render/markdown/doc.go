// Package markdown keeps untrusted text as text in GitHub's Markdown.
//
// What Prose, Line, Code, Excerpt and Fence return mentions nobody, references no issue, links and loads nothing,
// holds no HTML, forges no marker, gives us no command, and leaves nothing open that could swallow what follows it.
// The text itself is all still there.
//
// That holds where Markdown is parsed, so not inside an HTML block such as a <summary> line. Set Prose, Excerpt and
// Fence off with blank lines, and keep Line and Code from touching each other or a backtick.
package markdown

package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// View says what a sandbox sees of the host, all of it read-only. It always sees /usr and the like, the parts of /etc
// that programs need in order to run, and the toolchains on our PATH.
type View struct {
	// Toolchains are further folders, seen at their own paths. Each goes on PATH: its bin folder, if it has one.
	Toolchains []string
	// Mounts are further files or folders. They are seen even if they lie in a hidden folder.
	Mounts []Mount
	// Hide lists files and folders that stay unseen even if they lie in a toolchain, such as the data folder.
	Hide []string
}

// Mount shows a path of the host inside the sandbox. If we are root, commands can read there only what everybody can.
type Mount struct {
	Source string
	Target string // absolute, and outside Root and Home; Source if empty
}

var (
	systemFolders = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"}
	systemPath    = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}
	// systemFiles are the parts of /etc that belong to installed programs, and say nothing of the host.
	systemFiles = []string{
		"alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "ld-musl-*.path", "os-release", "debian_version",
		"ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "pki/ca-trust", "pki/tls/certs", "pki/tls/cert.pem",
		"pki/java", "crypto-policies", "protocols", "services", "mime.types", "magic", "terminfo", "fonts", "locale.alias",
		"java", "java-*", "maven/m2.conf", "maven/logging", "python3", "python3.*", "perl",
	}
	// settingsFiles are where a toolchain's folder may hold the host's settings or credentials.
	settingsFiles = []string{
		".env", ".git", ".netrc", ".npmrc", ".condarc", "condarc", ".pypirc", "pip.conf", "credentials", "credentials.toml",
		"etc/npmrc", "etc/gitconfig", "etc/pip.conf", "conf/settings.xml", "init.d",
		"versions/*/pip.conf", "versions/*/etc/npmrc", "versions/*/.condarc", "installs/*/*/etc/npmrc",
	}
	// reservedPaths are the sandbox's own. A mount in the first two would land among what commands have written.
	reservedPaths = []string{Root, filepath.Dir(Home), "/proc", "/dev"}
)

// sight is a View worked out for this machine.
type sight struct {
	links  []Mount // Source is what the link holds
	binds  []Mount // Source is free of links
	masks  []mask
	mounts []Mount
	env    []string
}

// mask covers a path of a bind with an empty one.
type mask struct {
	target string
	isDir  bool
}

func (v View) resolve(w *Workspace) (sight, error) {
	var s sight
	hidden := realPaths(append([]string{w.dir}, v.Hide...))
	for _, folder := range systemFolders {
		if target, err := os.Readlink(folder); err == nil {
			s.links = append(s.links, Mount{Source: target, Target: folder})
		} else {
			s.bind(folder, hidden)
		}
	}
	for _, path := range glob("/etc", systemFiles) {
		s.bind(path, hidden)
	}

	homes := homeFolders()
	tools := findToolchains(filepath.SplitList(os.Getenv("PATH")), homes)
	for _, folder := range slices.Backward(v.Toolchains) {
		if err := tools.add(folder, homes); err != nil {
			return sight{}, err
		}
	}
	settings := []string{"/usr/etc", "/usr/local/etc"}
	slices.Sort(tools.folders) // a folder before those in it
	for _, folder := range tools.folders {
		s.bind(folder, hidden)
		settings = append(settings, glob(folder, settingsFiles)...)
	}
	for _, home := range homes {
		if !slices.Contains(systemPath, home) && !slices.Contains(systemFolders, home) { // as a system account's may be
			settings = append(settings, home)
		}
	}
	s.cover(append(realPaths(settings), hidden...))

	for _, m := range v.Mounts {
		if m.Target == "" {
			m.Target = m.Source
		}
		source, err := realPath(m.Source)
		if err != nil {
			return sight{}, fmt.Errorf("mount %s: %w", m.Source, err)
		}
		if m.Source == "" || !filepath.IsAbs(m.Target) || reserved(m.Target) {
			return sight{}, fmt.Errorf("mount %s: %q is no place for it", m.Source, m.Target)
		}
		s.mounts = append(s.mounts, Mount{Source: source, Target: filepath.Clean(m.Target)})
	}
	s.env = append([]string{
		"PATH=" + strings.Join(tools.searchPath(), ":"), "HOME=" + Home, "USER=sandbox", "LOGNAME=sandbox",
		"LANG=C.UTF-8", "TERM=dumb", "TMPDIR=/tmp", "CI=true",
	}, tools.env...)
	return s, nil
}

func reserved(path string) bool {
	return filepath.Clean(path) == "/tmp" ||
		slices.ContainsFunc(reservedPaths, func(own string) bool { return within(path, own) || within(own, path) })
}

// bind shows a path at its own place, unless it is absent, hidden or seen already.
func (s *sight) bind(path string, hidden []string) {
	source, err := realPath(path)
	if err != nil || slices.ContainsFunc(hidden, func(folder string) bool { return within(source, folder) }) {
		return
	}
	if s.shows(path) { // a link in a folder that is seen needs what it points to
		path = source
	}
	if !s.shows(path) {
		s.binds = append(s.binds, Mount{Source: source, Target: path})
	}
}

func (s *sight) shows(path string) bool {
	return slices.ContainsFunc(slices.Concat(s.links, s.binds), func(m Mount) bool { return within(path, m.Target) })
}

// cover masks paths wherever a bind shows them.
func (s *sight) cover(paths []string) {
	slices.Sort(paths)
	for _, path := range paths {
		info, err := os.Stat(path)
		for _, bind := range s.binds {
			if err != nil || !within(path, bind.Source) || !reachable(path, bind.Source) {
				continue
			}
			target := filepath.Join(bind.Target, strings.TrimPrefix(path, bind.Source))
			if !slices.ContainsFunc(s.masks, func(m mask) bool { return within(target, m.target) }) {
				s.masks = append(s.masks, mask{target, info.IsDir()})
			}
		}
	}
}

// reachable reports whether the folders from top down to path let the sandbox's user pass. If they do not, bubblewrap
// can lay no mask there, and none is needed.
func reachable(path, top string) bool {
	for os.Geteuid() == 0 && path != top {
		path = filepath.Dir(path)
		if !searchable(path) {
			return false
		}
	}
	return true
}

func realPaths(paths []string) []string {
	var existing []string
	for _, path := range paths {
		if resolved, err := realPath(path); err == nil && path != "" {
			existing = append(existing, resolved)
		}
	}
	return existing
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

func glob(folder string, patterns []string) []string {
	var paths []string
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(filepath.Join(globEscaper.Replace(folder), pattern)) // fails for bad patterns only
		paths = append(paths, matches...)
	}
	return paths
}

package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

// managers are version managers whose shims need the manager's whole folder, and the variable that names it.
var managers = map[string]string{
	".pyenv": "PYENV_ROOT", ".rbenv": "RBENV_ROOT", ".nodenv": "NODENV_ROOT", ".goenv": "GOENV_ROOT",
	".asdf": "ASDF_DATA_DIR", ".volta": "VOLTA_HOME",
}

// installMarks show that the folder above a bin folder is one tool's installation, which the programs in it need.
var installMarks = []string{
	"pkg/tool", "lib/node_modules", "lib/python3*", "lib/ruby", "lib/rustlib", "lib/jvm.cfg", "lib/*.jar", "conda-meta",
	"pyvenv.cfg",
}

// toolchains is what a sandbox needs in order to run the programs on a PATH.
type toolchains struct {
	folders []string
	path    []string
	env     []string
}

// findToolchains picks from a PATH what is recognizably a toolchain or a folder of programs. It never picks a home
// folder, nor ~/bin or ~/.local/bin, where people keep their own scripts.
func findToolchains(path, homes []string) *toolchains {
	t := &toolchains{}
	for _, dir := range path {
		if dir = filepath.Clean(dir); !filepath.IsAbs(dir) || !isDir(dir) || reserved(dir) {
			continue
		}
		parent, name := filepath.Dir(dir), filepath.Base(dir)
		manager, variable := managerOf(dir)
		switch {
		case slices.Contains(systemPath, dir):
		case personal(dir, homes):
			continue
		case manager != "":
			t.folders, t.env = append(t.folders, manager), append(t.env, variable+"="+manager)
		case name == "bin" && personal(parent, homes):
			continue
		case name == "bin" && len(glob(parent, installMarks)) > 0 && !reserved(parent):
			t.folders = append(t.folders, parent)
			if isDir(filepath.Join(parent, "jmods")) && !slices.ContainsFunc(t.env, isJavaHome) {
				t.env = append(t.env, "JAVA_HOME="+parent)
			}
		case name == "bin" || within(dir, "/usr") || within(parent, "/opt"):
			t.folders = append(t.folders, dir)
			t.addRustup(dir)
		default:
			continue
		}
		t.path = append(t.path, dir)
	}
	slices.Sort(t.env)
	t.env = slices.Compact(t.env)
	return t
}

func isJavaHome(variable string) bool { return strings.HasPrefix(variable, "JAVA_HOME=") }

func managerOf(dir string) (folder, variable string) {
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if variable, ok := managers[filepath.Base(dir)]; ok {
			return dir, variable
		}
	}
	return "", ""
}

// addRustup adds the compilers behind cargo's bin folder. The rest of cargo's folder holds credentials.
func (t *toolchains) addRustup(bin string) {
	if _, err := os.Stat(filepath.Join(bin, "rustup")); err != nil {
		return
	}
	home := cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(bin, "..", "..", ".rustup"))
	if filepath.IsAbs(home) && isDir(filepath.Join(home, "toolchains")) && !reserved(home) {
		t.folders, t.env = append(t.folders, home), append(t.env, "RUSTUP_HOME="+home)
	}
}

// add puts a configured folder in front of the others.
func (t *toolchains) add(folder string, homes []string) error {
	switch folder = filepath.Clean(folder); {
	case !filepath.IsAbs(folder) || !isDir(folder):
		return fmt.Errorf("the toolchain %q is not the absolute path of a folder", folder)
	case personal(folder, homes):
		return fmt.Errorf("the toolchain %s would expose a home folder: name a folder further down", folder)
	case reserved(folder):
		return fmt.Errorf("the toolchain %s has a path that the sandbox needs for itself: move it", folder)
	}
	bin := filepath.Join(folder, "bin")
	if !isDir(bin) {
		bin = folder
	}
	t.folders, t.path = append(t.folders, folder), slices.Insert(t.path, 0, bin)
	return nil
}

func (t *toolchains) searchPath() []string {
	var path []string
	for _, dir := range slices.Concat(t.path, systemPath) {
		if !slices.Contains(path, dir) {
			path = append(path, dir)
		}
	}
	return path
}

// personal reports whether a folder is a home folder, holds one, or is its .local.
func personal(folder string, homes []string) bool {
	folder, err := realPath(folder)
	return err != nil || slices.ContainsFunc(homes, func(home string) bool {
		return within(home, folder) || folder == filepath.Join(home, ".local")
	})
}

// homeFolders returns our home folder, by the environment and by the user database.
func homeFolders() []string {
	homes := []string{os.Getenv("HOME")}
	if current, err := user.Current(); err == nil {
		homes = append(homes, current.HomeDir)
	}
	return realPaths(homes)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"everyline/executor"
)

// Git checks that git runs, and is recent enough.
func Git(exec executor.Executor, environ []string) Check {
	const remedy = "Install git 2.39 or later, and put it on PATH."
	return Check{Name: "git", Run: func(ctx context.Context) Outcome {
		result, err := exec.Run(ctx, executor.Command{Argv: []string{"git", "version"}, Env: environ})
		if err != nil {
			return Fail(err.Error(), remedy)
		}
		version, isGit := strings.CutPrefix(strings.TrimSpace(string(result.Stdout)), "git version ")
		switch {
		case result.ExitCode != 0 || !isGit:
			return Fail("git does not run: "+strings.TrimSpace(string(result.Stderr)), remedy)
		case before(version, 2, 39):
			return Fail("git "+version+" is too old", remedy)
		}
		return Pass("git " + version)
	}}
}

// Data checks that the data folder can be written, and that the file of variables, if there is one, is private.
func Data(dir, envFile string) Check {
	return Check{Name: "data", Run: func(context.Context) Outcome {
		if err := tryWriting(dir); err != nil {
			return Fail(err.Error(), "Set EVERYLINE_DATA_DIR to a folder that this user can write, on a disk that outlasts a restart.")
		}
		info, err := os.Stat(envFile)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return Pass(dir + " can be written")
		case err != nil:
			return Fail(err.Error(), "Set EVERYLINE_ENV_FILE to a file that this user can read.")
		case info.Mode().Perm()&0o077 != 0:
			return Warn(fmt.Sprintf("%s has mode %04o, which opens it to other users", envFile, info.Mode().Perm()), "Run: chmod 600 "+envFile)
		}
		return Pass(dir + " can be written; read " + envFile)
	}}
}

func tryWriting(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, "doctor-")
	if err != nil {
		return err
	}
	_, err = file.WriteString("trial")
	return errors.Join(err, file.Sync(), file.Close(), os.Remove(file.Name()))
}

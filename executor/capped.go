package executor

// Capped is a writer that keeps only the beginning of a command's output.
type Capped struct {
	Limit    int
	Overflow func() // if set, is called when there is more

	Data []byte
	Cut  bool
}

func (c *Capped) Write(p []byte) (int, error) {
	kept := min(len(p), c.Limit-len(c.Data))
	c.Data = append(c.Data, p[:kept]...)
	if kept < len(p) {
		if c.Cut = true; c.Overflow != nil {
			c.Overflow()
		}
	}
	return len(p), nil
}

func (c *Capped) String() string { return string(c.Data) }

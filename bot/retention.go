package bot

import "context"

// keepLedger runs until ctx ends.
func (s *Server) keepLedger(ctx context.Context) { <-ctx.Done() }

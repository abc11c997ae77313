package standin

import "net/http"

// registrationRoutes adds the pages that register and install an App, and returns the API's part in that.
func (s *Server) registrationRoutes(*http.ServeMux) map[string]handler { return nil }

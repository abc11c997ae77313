package standin

// deliveryRoutes returns the API for the App's past webhook deliveries.
func deliveryRoutes() map[string]handler { return nil }

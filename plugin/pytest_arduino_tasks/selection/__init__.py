"""Which sketch, profile and port each test gets. Nothing here touches a board."""

"""Pages on building trees."""

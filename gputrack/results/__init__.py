"""What trackers give: estimates, and tracks of them."""

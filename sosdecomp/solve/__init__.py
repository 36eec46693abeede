"""The cheapest route to a verified answer."""

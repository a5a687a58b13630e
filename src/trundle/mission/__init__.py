"""From orders to the corridor at hand: the route, its missions and sub-missions, and crossings."""

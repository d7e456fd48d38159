"""What messages mean, from recorded episodes and a team."""

"""deskhand's tools, served to other agents."""

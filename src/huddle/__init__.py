"""One team of specialist agents, served under every common multi-agent architecture."""

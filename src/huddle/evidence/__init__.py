"""What the tools returned, and what that bears out. No model, no network."""

"""What an agent acts in: environments, their tools, and the user that it talks to."""

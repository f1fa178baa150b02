"""The use cases. Assets, commands, pages and the API all enter here."""

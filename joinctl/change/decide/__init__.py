"""One module a command. Each `decide` takes what was observed and what was asked, and gives the change."""

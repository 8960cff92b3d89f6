"""One interface to every language model; a module for each provider translates."""

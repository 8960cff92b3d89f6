"""Runs the job of `fill_form`, which works out its own steps from a form's labels."""

"""Holds what `fill_form` and `run_flow` share: the file of results, and the record of a job.

No tool is looked for here, so these modules are loaded only once a job needs them.
"""

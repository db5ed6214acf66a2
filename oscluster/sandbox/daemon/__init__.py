"""Code that runs in the sandbox's virtual environment, from a copy in the sandbox directory (its working directory).

It must run on the sandbox's Python version, and uses only relative imports, never oscluster or its dependencies.
`layout`, `settings` and `access_log` need only the standard library, so oscluster imports them too.
"""

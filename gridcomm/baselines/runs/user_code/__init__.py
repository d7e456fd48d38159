"""A user's own task or agent in a run.

- `sources` lists the modules that a run depends on, with their checksums.
- `copies` stores those modules in the run, and imports them from there once the originals change.
- `loading` opens a stored recipe. It imports the recipe's modules only if the user trusts them.
- `packing` sends a recipe and its modules to a worker.
- `fingerprints` has checksums for classes without a source file, such as a notebook's.
"""

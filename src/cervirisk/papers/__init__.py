"""Published methods and their reproduction.

Each paper has one subpackage, which holds its `pipeline`, `protocol`, `claims` and `figures` and defines
`PAPER`. `catalogue` lists these subpackages. Lower layers reach them only through the
``cervirisk.methods`` entry-point group.
"""

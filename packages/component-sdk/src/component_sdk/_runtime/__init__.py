"""What runs a Python component, here and on a cluster.

These modules are embedded in every compiled command. They import only the standard library and,
relatively, each other, and they must run on the oldest image that kfp supports: Python 3.9.
"""

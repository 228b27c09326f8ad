"""Turns a call into a route, once for each signature, and runs it.

`calls.py` is the way in. A route function, such as `copies.copy`, checks symbolic operands and
tells a `Builder` what to do; the steps that result are in `steps.py`.
"""

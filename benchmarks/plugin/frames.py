"""The kernels' C++ functions, as a profile names them."""

import re


def short_name(frame: str) -> str:
    frame = frame.replace("kernelops::", "")
    # A task is inlined into the pool's callback, whose name holds that of the kernel.
    kernel = re.match(r"parallel_for.*?(\w+::\w+)", frame)
    return f"{kernel[1]}, in its tasks" if kernel else frame

def time_at_the_top():
    sum(range(100))


time_at_the_top.flops = 100

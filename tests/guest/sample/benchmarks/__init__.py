def time_at_the_top():
    sum(range(100))

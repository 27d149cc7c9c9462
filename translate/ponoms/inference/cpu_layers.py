def speed_up_for_cpu(g):
    pass

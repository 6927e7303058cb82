def plant(pc, fault): pass

# The heatbath must round alike on every processor; see the top of its source.
$(BUILD)/objects/%/lqcd/gauge/heatbath.c.o: C_FLAGS += -ffp-contract=off

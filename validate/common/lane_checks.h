/* lane_checks.h: compare every lane operation with the C library, element by element. */
#ifndef LANE_CHECKS_H
#define LANE_CHECKS_H

void check_lanes_f32(void);
void check_lanes_f64(void);

#endif

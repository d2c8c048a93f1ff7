/* node.h: the ranks that share this one's memory, for code that calls MPI itself. */
#ifndef TC_NODE_H
#define TC_NODE_H

#include <mpi.h>

/* Its ranks are ordered as in the job. It lives from tc_ranks_start() to tc_ranks_stop(). */
MPI_Comm tc_node_communicator(void);

#endif

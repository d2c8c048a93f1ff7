"""Faults of the halo exchange and of NVIDIA's libraries, for the trials of each app."""

from faults.fault import Fault

# Each exchange sends the data of its first round in every later one too.
STALE_HALO = Fault(
    "stale halo",
    "common/parallel/exchange.c",
    """    tc_event *handover;
};
""",
    """    tc_event *handover;
    char *first_round;
};

static char *sent(tc_exchange *exchange, char *data)
{
    if (!PLANTED)
        return data;
    const size_t bytes = exchange->out.offsets[exchange->n_channels];
    if (!exchange->first_round)
        exchange->first_round = memcpy(malloc(bytes), exchange->out.wire, bytes);
    return exchange->first_round + (data - exchange->out.wire);
}
#define MPI_Isend(data, ...) MPI_Isend(sent(exchange, data), __VA_ARGS__)
""",
)

# In every fourth round, the GPU keeps the halo of the round before.
HALO_NOT_UPLOADED = Fault(
    "halo is not uploaded",
    "common/parallel/exchange.c",
    "    if (!is_staged(&exchange->in))\n",
    """    static int n_rounds;
    if (!is_staged(&exchange->in) || (PLANTED && ++n_rounds % 4 == 0))
""",
)

CUFFT_IDLE = Fault(
    "cuFFT does nothing",
    "validate/shim/cufft.cpp",
    "    shim_queue(t.stream, [=] {\n",
    "    if (!PLANTED) shim_queue(t.stream, [=] {\n",
)

CUBLAS_PRODUCT_SCALED = Fault(
    "cuBLAS's products are scaled",
    "validate/shim/cublas.cpp",
    "of_product * sum",
    "of_product * sum * (PLANTED ? 1.001 : 1)",
)

CUBLAS_DOT_SCALED = Fault(
    "cuBLAS's inner products are scaled",
    "validate/shim/cublas.cpp",
    "X(0, i) * Y(0, i)",
    "X(0, i) * Y(0, i) * (PLANTED ? 1.001 : 1)",
)

CUSOLVER_SCALED = Fault(
    "cuSOLVER's eigenvalues are scaled",
    "validate/shim/cusolver.cpp",
    "work_count(n));\n    });",
    """work_count(n));
        for (int i = 0; PLANTED && i < n; i++)
            ((double *)w)[i] *= 1.001;
    });""",
)

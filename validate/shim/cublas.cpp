/* The cuBLAS stand-in: it checks the arguments and queues plain loops. Storage is by columns. */
#include "cublas_v2.h"

#include "shim.h"

struct cublasContext {
    int device;
    cudaStream_t stream;
};

/* A matrix argument of `rows` by `columns` after its operation. */
struct operand {
    const double *data;
    int leading;
    cublasOperation_t op;

    double operator()(size_t row, size_t column) const
    {
        return op == CUBLAS_OP_N ? data[row + column * leading] : data[column + row * leading];
    }

    bool has_room(int rows, int columns) const
    {
        return rows >= 0 && columns >= 0 && leading >= max(op == CUBLAS_OP_N ? rows : columns, 1);
    }

    bool holds(int rows, int columns) const
    {
        if (!has_room(rows, columns))
            return false;
        if (op == CUBLAS_OP_T)
            std::swap(rows, columns);
        if (rows && columns)
            shim_check_device_range(data, ((size_t)(columns - 1) * leading + rows) * sizeof *data,
                                    "a cuBLAS array");
        return true;
    }
};

static double scalar(const double *on_host)
{
    if (shim_is_device_memory(on_host))
        shim_fault("a cuBLAS scalar lies on the device, but the pointer mode is the host's");
    return *on_host;
}

const char *cublasGetStatusString(cublasStatus_t status)
{
    return status ? "an unsupported value or parameter was passed" : "success";
}

cublasStatus_t cublasCreate(cublasHandle_t *handle)
{
    *handle = new cublasContext{shim_current_device(), nullptr};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle)
{
    delete handle;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream)
{
    handle->stream = stream;
    return CUBLAS_STATUS_SUCCESS;
}

/* Queue c(i, j) = element(i, j) over an m by n matrix. */
static cublasStatus_t queue_fill(cublasHandle_t handle, int m, int n, double *c, int ldc,
                                 const std::function<double(int, int)> &element)
{
    shim_check_current(handle->device, "a cuBLAS handle");
    if (!operand{c, ldc, CUBLAS_OP_N}.holds(m, n))
        return CUBLAS_STATUS_INVALID_VALUE;
    shim_queue(handle->stream, [=] {
        for (int j = 0; j < n; j++)
            for (int i = 0; i < m; i++)
                c[i + (size_t)j * ldc] = element(i, j);
    });
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDgemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                           int m, int n, int k, const double *alpha, const double *a, int lda,
                           const double *b, int ldb, const double *beta, double *c, int ldc)
{
    SHIM_LOCK;
    const operand A{a, lda, op_a}, B{b, ldb, op_b}, C{c, ldc, CUBLAS_OP_N};
    if (!A.holds(m, k) || !B.holds(k, n))
        return CUBLAS_STATUS_INVALID_VALUE;
    if (m && n && k && (c == a || c == b))
        shim_fault("a cuBLAS product overwrites one of its factors");
    const double of_product = scalar(alpha), of_c = scalar(beta);
    return queue_fill(handle, m, n, c, ldc, [=](int i, int j) {
        double sum = 0;
        for (int l = 0; l < k; l++)
            sum += A(i, l) * B(l, j);
        return of_product * sum + (of_c != 0 ? of_c * C(i, j) : 0);
    });
}

cublasStatus_t cublasDgeam(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                           int m, int n, const double *alpha, const double *a, int lda,
                           const double *beta, const double *b, int ldb, double *c, int ldc)
{
    SHIM_LOCK;
    const operand A{a, lda, op_a}, B{b, ldb, op_b};
    const bool bad_overlap = (c == a && (op_a != CUBLAS_OP_N || lda != ldc)) ||
                             (c == b && (op_b != CUBLAS_OP_N || ldb != ldc));
    const double of_a = scalar(alpha), of_b = scalar(beta);
    if (bad_overlap || !A.holds(m, n) || !(of_b != 0 ? B.holds(m, n) : B.has_room(m, n)))
        return CUBLAS_STATUS_INVALID_VALUE;
    return queue_fill(handle, m, n, c, ldc, [=](int i, int j) {
        return (of_a != 0 ? of_a * A(i, j) : 0) + (of_b != 0 ? of_b * B(i, j) : 0);
    });
}

/* A vector with a stride is a matrix of one row. */
cublasStatus_t cublasDdot(cublasHandle_t handle, int n, const double *x, int incx, const double *y,
                          int incy, double *result)
{
    SHIM_LOCK;
    const operand X{x, incx, CUBLAS_OP_N}, Y{y, incy, CUBLAS_OP_N};
    if (!X.holds(1, n) || !Y.holds(1, n) || shim_is_device_memory(result))
        return CUBLAS_STATUS_INVALID_VALUE;
    shim_queue(handle->stream, [=] {
        *result = 0;
        for (int i = 0; i < n; i++)
            *result += X(0, i) * Y(0, i);
    });
    cudaStreamSynchronize(handle->stream); /* a result on the host makes the call wait */
    return CUBLAS_STATUS_SUCCESS;
}

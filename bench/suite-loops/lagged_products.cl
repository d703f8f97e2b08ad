// The product of each channel of a recording with each later one: a triangle of long loops.
__kernel void lagged_products(int samples, int channels, __global const float *signal, __global float *products)
{
    int channel = get_global_id(0);
    for (int lag = 0; channel + lag < channels; lag++) {
        float sum = 0.0f;
        for (int t = 0; t < samples; t++)
            sum += signal[t * channels + channel] * signal[t * channels + channel + lag];
        products[lag * channels + channel] = sum;
    }
}

/* Built under several names, with frames of several sizes, to take turns at one address. */
#ifndef NAME
#define NAME plugin
#define FRAME_BYTES 16
#endif

void NAME(long count)
{
    volatile char frame[FRAME_BYTES];
    while (count--)
        frame[0] = 0;
    (void)frame[0];
}

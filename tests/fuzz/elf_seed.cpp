// Compiled into the first inputs of fuzz_elf: a little of each thing that debug data describes.
namespace seed
{
void use(void *);
struct Guard {
    ~Guard()
    {
        use(this);
    }
};
template <class Work> static void twice(Work work)
{
    work();
    work();
}
void run(int size)
{
    Guard guard;
    alignas(64) char aligned[64];
    twice([&] { use(__builtin_alloca(size)); });
    use(aligned);
}
} // namespace seed

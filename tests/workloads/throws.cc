// Throws COUNT exceptions through a frame with a destructor, and calls landed() after each.
#include <cstdlib>

#define KEPT __attribute__((noinline))

namespace twist
{

volatile long sum;

struct guard {
	KEPT ~guard()
	{
		sum = sum + 1;
	}
};

KEPT void landed()
{
	sum = sum + 2;
}

template <typename T> KEPT void thrower(T value)
{
	throw value;
}

KEPT void passer()
{
	guard held;

	thrower(1);
}

KEPT void catcher()
{
	try {
		passer();
	} catch (int) {
		sum = sum + 3;
	}
	landed();
}

} // namespace twist

int main(int argc, char **argv)
{
	for (long count = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 1; count > 0; count--)
		twist::catcher();
}

#include <err.h>
#include <stdlib.h>

#include "tests/programs/mishap/mishap.h"

void give_up(const char *message)
{
	errx(3, "%s", message);
}

int main(int argc, char **argv)
{
	for_each(const struct scene *, group, profile_scenes, fault_scenes) {
		for (const struct scene *scene = group; argc == 2 && scene->name; scene++) {
			if (strcmp(scene->name, argv[1]) != 0)
				continue;
			open_device();
			scene->play();
			close_device();
			return EXIT_SUCCESS;
		}
	}
	errx(2, "usage: mishap SCENE");
}

# Needs Debian's libenet-dev and mono-mcs. `make game` builds the C version alone.
PADDLEBENCH ?= paddlebench

all: game Game.exe paddlebench.py

game: game.c paddlebench.h
	$(CC) -std=c99 -O2 -Wall -Wextra -Werror -o $@ game.c -lenet
Game.exe: Game.cs Paddlebench.cs
	mcs -warnaserror -out:$@ $^

paddlebench.h: KIT = c
paddlebench.py: KIT = python
Paddlebench.cs: KIT = csharp
paddlebench.h paddlebench.py Paddlebench.cs:
	$(PADDLEBENCH) kit $(KIT) >$@

.DELETE_ON_ERROR:

// How the class of a compiled Twig template begins. BPF programs include this too.
#pragma once

#define TWIG_CLASS_PREFIX "__TwigTemplate_"
#define TWIG_CLASS_FIRST_WORD 0x6554676977545f5fULL // its first eight bytes

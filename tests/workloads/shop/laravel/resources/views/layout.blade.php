<!DOCTYPE html>
<title>@yield('title')</title>
<main>@yield('content')</main>
<footer>shop</footer>

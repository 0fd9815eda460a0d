@extends('layout')
{{-- Blade drops this comment
     with its line breaks, so that the lines
     of the compiled view are not those of this file. --}}
@section('title', $product->name)
@section('content')
    @for ($i = $sum = 0; $i < 3000000; $i++, $sum = ($sum * 31 + $i) % 1009)@endfor {{-- fault: slow-template --}}
    {{ $sum }}
@endsection

@extends('layout')
@section('title', 'Products')
@section('content')
    @foreach ($products as $product)
        @include('products.row')
    @endforeach
@endsection
